"""What a fit predicts: probabilities, shares, elasticities, and each person's posterior."""
