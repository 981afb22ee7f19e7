"""Experimental designs: the tasks to ask, chosen for the model that will analyse the answers."""
