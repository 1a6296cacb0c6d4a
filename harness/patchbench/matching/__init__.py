"""The matching engine: where a fragment fits best in an image, under any similarity."""
