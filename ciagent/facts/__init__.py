"""Hard facts in text, compared by value."""
