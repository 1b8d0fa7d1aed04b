"""Orders become contacts: rotas, queues, messages and calls."""
