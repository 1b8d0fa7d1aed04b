"""`python -m outreach_abm` is the `outreach` command."""

from outreach_abm.cli.main import main

if __name__ == "__main__":
    main()
