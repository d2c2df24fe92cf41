"""The fitted result: predicting with it, saving it, loading it and showing it."""
