"""What things are worth: derived quantities, willingness to pay, scenarios and states."""
