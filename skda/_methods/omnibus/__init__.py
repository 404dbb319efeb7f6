"""The omnibus test, which joins the scores of the three published models with a rank score."""
