"""Mining fact checks from a knowledge base."""
