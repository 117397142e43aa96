"""Two ViperX arms facing each other across a table, after gym-aloha."""
