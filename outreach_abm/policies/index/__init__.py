"""The `index` policy: staff time goes where a minute is expected to gain most."""
