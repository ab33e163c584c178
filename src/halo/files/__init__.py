"""Data in files or in memory: how it is declared, opened and decoded. It knows no grid."""
