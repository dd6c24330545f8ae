#pragma once

#include <gmock/gmock.h>
#include <stoker/error.h>

/// Expects `statement` to throw a `stoker::Error` with this code, whose message holds `text`.
#define EXPECT_ERROR(statement, error_code, text)                                                        \
  EXPECT_THAT([&] { statement; },                                                                        \
              testing::Throws<stoker::Error>(                                                            \
                  testing::AllOf(testing::Property(&stoker::Error::code, stoker::ErrorCode::error_code), \
                                 testing::Property(&stoker::Error::what, testing::HasSubstr(text)))))
