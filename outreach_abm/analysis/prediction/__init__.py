"""How well lapses can be foreseen: windows, fitting, validation and scores."""
