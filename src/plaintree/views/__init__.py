"""A model as text, as a picture and as a report."""
