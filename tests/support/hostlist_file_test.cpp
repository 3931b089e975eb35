#include "linksurvey/support/hostlist.hpp"
#include "refusal.hpp"
#include "support/scratch.hpp"

namespace linksurvey::inline support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> hosts_of_file(std::string_view content) {
  const Scratch scratch;
  return read_hostlist_argument("@" + scratch.write("nodes.txt", content).string());
}

TEST(HostFile, ReadsTheWaysThatPeopleSaveAList) {
  for (const char* content : {
           "n1\nn2\nn3\n",
           "\xef\xbb\xbfn1\r\nn2\r\nn3",
           "n1\rn2\rn3\r",
           "\n# rack 4\n  n1  \n\nn2 # new\n,,\nn3\nn1\n",
           "n1, n2;n3,\n",
           "n1 n2\tn3",
           "\"n1\",'n2'\n\"n3\"\n",
           "hostname\nn[1,2]\nn3\n",
           "Node Name\r\nn1\r\nn2,n3\r\n",
           "hostname,,\nn1,,\nn2,,\nhostname,,\nn3,,\n",
           "rack,Host_Name,note\nr1,n1,\nr1,\"n[2,3]\",\"new, it's untested\"\n",
           "New nodes, hall 2\n\nnode,rack\nn[1-3],4\n",
           "node,gpus\nn[1-3],24\nTotal,24\n",
           "rack;node\n4;n[1-3]\nGrand Total;3\n",
           "sep=;\nname;node\nfirst;n1\nsecond;n2\nthird;n3\n",
           "Node Name\tRack\nn1\t4\nn2\t4\nn3\t5\n",
           "PARTITION AVAIL  NODES  NODELIST\ngpu*      up     2      n[1-2]\ngpu*      up     1      n3\n",
           "PARTITION NODES STATE NODELIST\nshort         0   n/a \ngpu*          3  idle n[1-3]\n",
           "REASON         USER NODELIST\nnew riser due  root n[1-2]\nfan            root n3\n",
           "NODELIST STATE REASON\nn[1-2]   drain new riser due\nn3       idle  none\n",
           "n1 slots=4\nn2\tslots=4 max_slots=8\nn3 max-slots=8 slots=4\n",
           "n1:4\nn2:16 # big\nn3\n",
       }) {
    EXPECT_THAT(hosts_of_file(content), ElementsAre("n1", "n2", "n3")) << content;
  }
}

TEST(HostFile, NamesNeedNoNumbers) { EXPECT_THAT(hosts_of_file("ada\nbob\n"), ElementsAre("ada", "bob")); }

TEST(HostFile, SaysWhichLinesItSkips) {
  const Scratch scratch;
  std::vector<std::string> notes;
  const auto note = [&](std::string_view text) { notes.emplace_back(text); };
  read_hostlist_argument("@" + scratch.write("a", "Rack four\n# new\nserver\nn1\nTotal: 1\n").string(), note);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("a:1: skipped 'Rack four' as a title"),
                                 HasSubstr("a:3: skipped 'server' as a header"),
                                 HasSubstr("a:5: skipped 'Total: 1'")));
  read_hostlist_argument("@" + scratch.write("b", "NODES NODELIST\n    1 n1\n    0\n").string(), note);
  EXPECT_THAT(notes.back(), HasSubstr("b:3: skipped '0' as a row with no nodes"));
}

TEST(HostFile, ALastNodeMayBeCalledSum) { EXPECT_THAT(hosts_of_file("n1\nsum\n"), ElementsAre("n1", "sum")); }

TEST(HostFile, GivesTheLineOfWhatItCannotRead) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"n1\r\n\r\nn[2-\r\n", "nodes.txt:3: bad host list"},
      {"n1\nn2 idle\n", "nodes.txt:2: 'idle'"},
      {"node,rack\nn1\tidle,4\n", "nodes.txt:2: 'idle'"},
      {"n1 rack=8\n", "nodes.txt:1: 'rack=8'"},
      {"PARTITION NODES STATE NODELIST\ngpu 2 idle\n", "nodes.txt:2: it has nothing under 'NODELIST'"},
      {"n1,4\n", "nodes.txt:1: '4'"},
      {"Rechner\nn1\nn2\n", "nodes.txt:1: 'Rechner' may be a header or a node"},
      {"rack,node\nr1,n1\nr2,\n", "nodes.txt:3: it has nothing under 'node'"},
      {"node,rack\nn1,n2,r1\n", "nodes.txt:2: it has more columns"},
      {"a[1-60000]\nb[1-60000]\n", "nodes.txt:2: over the limit"},
      {"Delivery,\nnode,rack\nn1,4\n", "nodes.txt:2: this looks like a header"},
      {"hostname\n", "names no nodes"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_THAT(refusal(hosts_of_file, content), HasSubstr(message));
}

}  // namespace
}  // namespace linksurvey::inline support
