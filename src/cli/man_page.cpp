#include <fmt/format.h>

#include <CLI/App.hpp>

#include "commands.hpp"
#include "linksurvey/support/version.hpp"

namespace linksurvey::cli {
namespace {

constexpr std::string_view man_opening = R"(.SH NAME
linksurvey \- survey host-to-GPU bandwidth across a cluster
.SH SYNOPSIS
.B linksurvey
.I command
.RI [ options ]
.SH DESCRIPTION
.B linksurvey run
places one MPI rank on each GPU, measures transfers to near and far memory, alone and with the
whole node busy, writes one HDF5 file and judges every node. Start it under
.B srun \-\-mpi=pmix
or
.BR mpirun ,
or by itself for one node. The other commands need no GPU.
.PP
Results go to standard output, progress and diagnostics to standard error. GB is 10^9 bytes.
.SH COMMANDS
)";

constexpr std::string_view man_closing = R"(.SH EXIT STATUS
.TP
0
The command did its job. For run and check: every node passed or only warned.
.TP
1
run, check: a node failed.
.TP
2
Wrong usage or unusable input.
.TP
3
run, check: no node failed, but one is incomplete.
.SH SEE ALSO
The manual in share/doc/linksurvey, and the \-\-help of
.BR linksurvey\-submit ,
.B linksurvey\-health
and
.BR linksurvey\-report .
)";

/// Escapes text for roff. The leading \& keeps a dot at the start from being read as a request, a hyphen
/// becomes \- and a backslash becomes \e.
std::string roff_text(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\\') {
      escaped += "\\e";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace

std::string man_page(const CLI::App& program) {
  std::string page =
      fmt::format(".TH LINKSURVEY 1 \"\" \"linksurvey {}\"\n{}", program_version(), man_opening);
  // In roff, .SS starts a subsection and .TP a list item. \fB is bold, \fI italic, and \fR normal type.
  for (const CLI::App* command : program.get_subcommands(/*filter=*/{})) {
    page += fmt::format(".SS {}\n{}.\n", command->get_name(), roff_text(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      // CLI11 marks a hidden option by an empty group.
      if (option == command->get_help_ptr() || option->get_group().empty()) continue;
      const std::string name =
          option->nonpositional()
              ? "\\fB" + roff_text(option->get_name(/*positional=*/false, /*all_options=*/true)) + "\\fR "
              : "";
      page += fmt::format(".TP\n{}\\fI{}\\fR\n{}{}.\n", name, roff_text(option->get_type_name()),
                          roff_text(option->get_description()), option->get_required() ? " (required)" : "");
    }
  }
  return page + std::string(man_closing);
}

}  // namespace linksurvey::cli
