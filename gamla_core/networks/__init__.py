"""The closed-form functions that charts and equations are made of."""
