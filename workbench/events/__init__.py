"""Which few events explain the time: selection and regression."""
