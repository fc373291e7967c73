"""Reading a knowledge base."""
