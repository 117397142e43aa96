"""A disc that pushes a T-shaped block in the plane, after gym-pusht."""
