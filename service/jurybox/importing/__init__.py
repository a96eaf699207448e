"""A fitted scikit-learn classifier to plain numbers. Only the command line may use this."""
