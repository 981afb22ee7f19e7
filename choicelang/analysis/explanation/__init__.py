"""What `choice explain` works out: a model's equations, their derivatives, and one person's likelihood."""
