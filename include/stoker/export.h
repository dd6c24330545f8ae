#pragma once

/// Marks what the libraries export. Everything else is hidden.
#define STOKER_API __attribute__((visibility("default")))
