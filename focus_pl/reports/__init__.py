"""All that is shown to a person: pages, tables, plots, and the reward's explanation and audit."""
