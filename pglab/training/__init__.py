"""From a user's arguments to trained runs."""
