// For the rules that judge a finished report. Their findings go last, so that the ids of the others
// stay those that `extract` and the plugin know.
#pragma once

#include <string>
#include <string_view>

#include "report/report.h"
#include "rules/rule.h"

namespace rdmascope {

class LateVerdicts {
 public:
  LateVerdicts(std::string_view rule_id, const Policy& policy, CaptureReport& capture)
      : rule_{*find_rule(rule_id)}, policy_{policy}, capture_{capture} {}

  void add(Finding finding);
  void inconclusive(std::string reason);
  double threshold(std::string_view name) const;

 private:
  const Rule& rule_;
  const Policy& policy_;
  CaptureReport& capture_;
};

}  // namespace rdmascope
