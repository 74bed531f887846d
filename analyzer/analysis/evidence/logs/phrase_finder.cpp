#include "analysis/evidence/logs/phrase_finder.h"

#include <bit>
#include <stdexcept>
#include <utility>

namespace rdmascope::evidence {

PhraseFinder::PhraseFinder(std::vector<std::string_view> phrases) : phrases_{std::move(phrases)} {
  for (std::size_t phrase = 0; phrase < phrases_.size(); ++phrase) {
    if (phrase >= 32 || phrases_[phrase].size() < stride + 3)
      throw std::logic_error{"too many phrases, or one that is too short"};
    for (std::size_t offset = 0; offset < stride; ++offset)
      phrases_by_hash_[hash(phrases_[phrase].data() + offset)] |= 1U << phrase;
  }
}

std::optional<PhraseFinder::Match> PhraseFinder::verify(std::string_view text, std::size_t from,
                                                        std::size_t at,
                                                        std::uint32_t candidates) const {
  for (; candidates != 0; candidates &= candidates - 1) {
    const auto phrase = static_cast<std::size_t>(std::countr_zero(candidates));
    const std::string_view wanted = phrases_[phrase];
    for (std::size_t back = 0; back < stride && back <= at - from; ++back) {
      if (text[at - back] == wanted[0] && text.substr(at - back).starts_with(wanted))
        return Match{phrase, at - back};
    }
  }
  return std::nullopt;
}

}  // namespace rdmascope::evidence
