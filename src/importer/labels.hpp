// Labels are what a tool puts before each line, such as "n1: ", "[1,0]<stdout>:" or "[pod/bw-x7k2p/main] ".
//
// No tool's format is built in. Whatever stands before one of nvbandwidth's own phrases is a label, and its
// sequence of words and punctuation is a form. Other lines that start with that form are labelled too, which
// finds the hosts on which nvbandwidth printed nothing.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/importer/calls.hpp"
#include "words.hpp"

namespace linksurvey::importer {

/// The words of a label, with a blank between them. Times and the names of streams are left out.
using Label = std::string;

/// Finds the labels of a file, and takes them off its lines.
/// It needs two passes over the file: `learn` gets every line, and then `take` gets every line.
class Labels {
 public:
  /// Records the line's label and its form, if one of nvbandwidth's phrases or a launch error shows where the
  /// label ends. A report from pdsh or clush makes the host that it names a label too. The function also
  /// notices if only the first line of each block has a label.
  void learn(std::string_view line);

  /// Takes the label off the line, returns it, and records it for `tags`. If the line has no label, it stays
  /// as it is, and the result is empty.
  Label take(std::string_view& line);

  /// Whether only the first line of each block of output has a label, as with `parallel-ssh -P`.
  bool only_first_lines_have_labels() const { return only_first_lines_have_labels_; }

  /// Returns a tag for each label that `take` has found, which says whether it is a host, a rank, a guess or
  /// none of these. Call it after the last line.
  std::map<Label, Tag> tags() const;

 private:
  /// For the label "[1,0]<stdout>:", the kinds are "[w,w]<n>:" and the example is {"1", "0"}.
  struct Form {
    std::string kinds;                 ///< The Token::kind of each token
    std::vector<std::string> example;  ///< The words of the first label that had this form
  };

  bool learn_from_phrase(std::string_view line, std::size_t phrase_start);
  void learn_from_launch_error(std::string_view line);
  void record_label(std::string_view prefix);
  bool starts_with_form(std::string_view& unread, const Form& form);
  bool accept_and_record(const Label& label, const Form& form);

  std::vector<Form> forms_;  ///< The longest first
  std::set<Label> known_;    ///< The labels that `learn` has found, and those that `take` has accepted since
  std::map<Label, bool> used_;  ///< The labels that were taken off lines, and whether their form is "word:"
  std::vector<Token> tokens_;   ///< Those that `take` has read from its line so far
  bool only_first_lines_have_labels_ = false;
  std::string_view last_line_;
  bool last_line_had_label_ = false;
};

}  // namespace linksurvey::importer
