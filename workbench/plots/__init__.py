"""Pictures and HTML of results. They do no arithmetic of their own."""
