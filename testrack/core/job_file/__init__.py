"""Job file in, validated and frozen records out."""
