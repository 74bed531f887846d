#include "wire/iwarp/terminate.h"

#include <doctest/doctest.h>

#include "support/iwarp_builder.h"

namespace rdmascope::test {
namespace {

std::string reason_in(std::string_view hex) {
  const Buffer body = from_hex(hex);
  const auto terminate = rdmap::read_terminate(body);
  return terminate ? terminate->reason() : "none";
}

TEST_CASE("a Terminate's control word is read in the standard's order and in siw's") {
  CHECK(reason_in("1202c000") == "DDP untagged buffer error: no buffer available");
  CHECK(reason_in("21020300") == "DDP untagged buffer error: no buffer available");
  CHECK(reason_in("0102c000") == "RDMAP remote protection error: access rights violation");
  CHECK(reason_in("10020300") == "RDMAP remote protection error: access rights violation");
  CHECK(reason_in("20020000") == "MPA error: CRC error");
  CHECK(reason_in("02020000") == "MPA error: CRC error");
  CHECK(reason_in("02060000") == "RDMAP remote operation error: unexpected opcode");
  CHECK(reason_in("7733e000") == "layer 7, error type 7, code 0x33");
  CHECK(reason_in("1202c0") == "none");
}

TEST_CASE("a Terminate quotes a header whole or not at all") {
  const Buffer body = from_hex("0101e000 002e") + ddp_read_request(7, 0x100, 64);
  for (std::size_t size = 4; size <= body.size(); ++size) {
    const Buffer cut(body.begin(), body.begin() + size);
    const rdmap::Terminate terminate = rdmap::read_terminate(cut).value_or(rdmap::Terminate{});
    CHECK(terminate.ddp_header.size() == (size >= 24 ? 18 : 0));
    CHECK(terminate.read_header.size() == (size == 52 ? 28 : 0));
  }
}

}  // namespace
}  // namespace rdmascope::test
