"""What a person sees: the terminal, the plots and the page."""
