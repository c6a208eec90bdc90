"""What lets a user's own class, methods and functions take the place of the library's."""
