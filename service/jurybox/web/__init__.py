"""The pages and the plots."""
