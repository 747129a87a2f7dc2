"""The paper repeated on its simulated cohort, with the controls that it lacks."""
