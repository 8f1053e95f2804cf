"""ComparisonFacts about a graph: conditions, visibility, demanded bits and order."""
