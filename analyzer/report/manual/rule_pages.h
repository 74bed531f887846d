// The rules' own text, for `rules`, `explain` and docs/rules.md.
#pragma once

#include <string>

#include "report/text/layout.h"
#include "rules/rule.h"

namespace rdmascope {

std::string rules_text(const TextStyle& style);
std::string rules_markdown();
std::string rules_json();
std::string explanation_text(const Rule& rule, const TextStyle& style);

}  // namespace rdmascope
