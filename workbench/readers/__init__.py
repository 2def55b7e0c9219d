"""Files of measurements, read into the runs table."""
