int base() { return 41; }
