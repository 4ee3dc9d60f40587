"""Asking CMake what a recipe's presets mean, before anything is built."""
