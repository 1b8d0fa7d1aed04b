"""A file becomes a frozen, validated scenario."""
