"""Why a number came out, and how well a model does: explanations, importances, scores and segments."""
