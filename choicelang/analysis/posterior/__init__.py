"""What follows a Bayesian fit alone. Figures that any fit has get their draws from `analysis/uncertainty`."""
