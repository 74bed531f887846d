#include "rules/rule.h"

namespace rdmascope::rules {

extern const Rule capture_damaged{
    .id = "capture-damaged",
    .severity = Severity::warning,
    .meaning = "The file ends in the middle of a record, or is corrupt.",
    .details =
        "Everything before the damage is analysed. Requests still unanswered there are not held "
        "against the network.",
    .advice =
        "Stop the capturing tool with Ctrl-C or SIGTERM so that it finishes the file, check that "
        "its disk had room, and copy the file again in binary mode.",
    .blame = "The capture, and not the network.",
    .reads = topic::census,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const ReadProblem& problem : facts.capture.problems) {
        if (problem.kind != ReadProblem::Kind::damaged) continue;
        Finding finding;
        finding.summary =
            fmt::format("The capture is damaged: {}. What could be read was analysed.",
                        printable(problem.message));
        finding.cite(Moment{problem.after_frame, facts.census.span.last.time});
        finding.evidence = {{"after_frame", problem.after_frame}};
        out.add(std::move(finding));
      }
    }};

}  // namespace rdmascope::rules
