"""Each agent's own copy of the project, kept in a shadow git repository, and applying its work to the person's."""
