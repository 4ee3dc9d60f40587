"""The tracer: what each test did on the GPU, seen from inside its process."""
