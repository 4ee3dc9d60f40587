// Does what its arguments say, in pairs such as `say hello exit 3`.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

int answer();

int main(int argc, char** argv) {
  for (int i = 1; i + 1 < argc; i += 2) {
    const std::string verb = argv[i], object = argv[i + 1];
    if (verb == "say") std::cout << object << std::endl;
    if (verb == "say_unended") std::cout << object << "\r\n" << object << std::flush;
    if (verb == "exit") return std::stoi(object);
    if (verb == "raise") raise(std::stoi(object));
    if (verb == "sleep") sleep(std::stoi(object));
    if (verb == "env") std::cout << '<' << (getenv(object.c_str()) ?: "unset") << '>' << std::endl;
    if (verb == "read" && !std::ifstream(object.substr(object.find('=') + 1))) return 1;
    if (verb == "read_env" && !std::ifstream(getenv(object.c_str()))) return 1;
    if (verb == "write" && !(std::ofstream(object) << "written")) return 1;
  }
  return answer() != 42;
}
