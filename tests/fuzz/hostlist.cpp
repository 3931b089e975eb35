#include "host_promises.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  const std::string_view text = fuzzed_text(data, size);
  std::vector<std::string> names;
  if (accepts([&] { names = expand_hostlist(text); }, "bad host list")) insist_on_sound_hosts(names);

  // Names that come from a survey file have passed no parser.
  const std::vector<std::string> lines = split(text, "\n");
  insist(fold_hostlist(lines).empty() == lines.empty(), "any names can be folded");
  return 0;
}
