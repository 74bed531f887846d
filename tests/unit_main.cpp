#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // RapidCheck picks a new seed for each run unless told otherwise.
  setenv("RC_PARAMS", "seed=4791 max_success=60", /*overwrite=*/0);
  return doctest::Context{argc, argv}.run();
}
