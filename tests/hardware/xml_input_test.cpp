#include <gmock/gmock.h>

#include <random>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/support/error.hpp"
#include "machine_xml.hpp"
#include "support/scratch.hpp"

namespace linksurvey::hardware::machine_xml {
namespace {

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// The message, or empty where the file loads.
std::string refusal_of(const std::string& xml) {
  const Scratch scratch;
  try {
    Topology::from_file(scratch.write("node.xml", xml)).layout();
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(XmlInput, EverySpellingGivesTheSameMachine) {
  const std::string xml = two_sockets();
  const std::string expected = Topology::from_xml(xml).xml();
  ASSERT_THAT(expected, testing::HasSubstr("0000:10:00.0"));
  const std::string version3 =
      replaced(replaced(xml, "\"2.0\"", "\"3.0\""), "</topology>",
               R"(<info name="Backend" value="Linux"/><pci_locality domain="0x0"/></topology>)");
  for (const std::string& spelling :
       {replaced(xml, "\n", "\r\n"), replaced(xml, "\n", ""), "\xef\xbb\xbf" + xml, replaced(xml, "\"", "'"),
        replaced(xml, ">\n", "><!-- <object> -->\n"), replaced(xml, " cpuset=", "\n\tcpuset = "), version3}) {
    EXPECT_EQ(Topology::from_xml(spelling).xml(), expected) << spelling;
  }
}

TEST(XmlInput, NamesKeepTheirEntities) {
  const std::string name = R"(<info name="DMIProductName" value='R&amp;D "Bob&apos;s" > 1'/>)";
  EXPECT_EQ(Topology::from_xml(two_sockets("", name)).layout().system, R"(R&D "Bob's" > 1)");
}

TEST(XmlInput, ARefusalNamesTheCause) {
  const std::string xml = two_sockets();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "holds no XML"},
      {"\nMachine (31GB total)", "line 2: this is not XML"},
      {"<html></html>", "<html>, not <topology>"},
      {xml.substr(0, xml.size() / 2), "cut short"},
      {xml + xml, "more after </topology>"},
      {replaced(xml, "</topology>", "</object>"), "<topology> is not closed"},
      {replaced(xml, "\"2.0\"", "\"4.0\""), "version 4.0"},
      {"<topology>" + replaced(std::string(5000, '<'), "<", "<object>") +
           replaced(std::string(5000, '<'), "<", "</object>") + "</topology>",
       "nested deeper"},
      {"<topology version=\"2.0\"/>", "incomplete"},
      {replaced(xml, "complete_cpuset", "ignored"), "incomplete"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(refusal_of(text), testing::AllOf(testing::HasSubstr(cause), testing::HasSubstr("node.xml")));
  }
}

TEST(XmlInput, DamageLoadsOrIsRefusedInSilence) {
  const std::string xml = two_sockets();
  std::mt19937 random(1);
  int refused = 0;
  testing::internal::CaptureStderr();
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = xml;
    damaged[random() % xml.size()] = "0137fx,_\"<"[random() % 10];
    refused += refusal_of(damaged).empty() ? 0 : 1;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 200);
}

}  // namespace
}  // namespace linksurvey::hardware::machine_xml
