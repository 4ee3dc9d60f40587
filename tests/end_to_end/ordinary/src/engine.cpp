int base();
int answer() { return base() + 1; }
