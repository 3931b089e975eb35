#include "host_promises.hpp"
#include "support/scratch.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  static const Scratch scratch;
  const std::string path = scratch.write("hosts.txt", fuzzed_text(data, size));
  std::vector<std::string> names;
  if (accepts([&] { names = read_hostlist_argument("@" + path); }, path)) {
    insist(!names.empty(), "a file with no names is refused");
    insist_on_sound_hosts(names);
  }
  return 0;
}
