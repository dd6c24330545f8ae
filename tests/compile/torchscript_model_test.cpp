// The C++ calls, on a file that is written out here. The Python tests compare with PyTorch.

#include <stoker/stoker.h>

#include "../../fuzz/archive.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/readers.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;

STOKER_DEVICE_SUITE(TorchScript);

constexpr std::string_view code = R"(class Model(Module):
  def forward(self: __torch__.Model, x: Tensor, n: int=0, pair: Optional[Tuple[float, int]]=None) -> Any:
    if torch.__is__(pair, None):
      result = torch.add(x, n)
    else:
      result = (torch.mul(x, (pair)[0]), torch.add(n, (pair)[1]))
    return result
  def box(self: __torch__.Model, side: Tensor) -> __torch__.Box:
    box = __torch__.Box.__new__(__torch__.Box)
    box.side = side
    return box
class Box:
  def grow(self: __torch__.Box) -> Tensor:
    self.side = torch.add(self.side, 1)
    return torch.mul(self.side, self.side)
)";

std::vector<std::byte> script_file() {
  std::string entries;
  for (const std::string_view entry :
       {"version\n3", "constants.pkl\n).", "data.pkl\nc__torch__\nModel\n)\x81}b.", "code/__torch__.py\n"})
    entries.append(entry_separator).append(entry);
  return archive_of(std::as_bytes(std::span(entries.append(code))));
}

TEST_P(TorchScript, TakesTensorsValuesAndKeywords) {
  const std::vector<std::byte> bytes = script_file();
  TrickleReader reader(bytes, 7);
  const Module module = Module::load(reader, options());
  const Tensor x = make_tensor(fp32, {2}, {1, 2});
  const Tensor same = module.forward({x});
  EXPECT_EQ(Value(same), x);
  EXPECT_EQ(module.forward({x, 3}), make_tensor(fp32, {2}, {4, 5}));
  EXPECT_EQ(module.forward({x, 3, tuple(0.5, 2)}), tuple(make_tensor(fp32, {2}, {0.5, 1}), 5));
  EXPECT_EQ(module.forward({x}, {{"pair", tuple(2, -1)}}), tuple(make_tensor(fp32, {2}, {2, 4}), -1));
  EXPECT_EQ(module.forward({x.to(device()), 1}).as_tensor().device(), device());
}

TEST_P(TorchScript, CallsMethodsOfItsObjects) {
  const Module module = Module::load(script_file(), options());
  Value box = module.call("box", {make_tensor(fp32, {}, {2})});
  EXPECT_EQ(module.call_on(box, "grow"), make_tensor(fp32, {}, {9}));
  EXPECT_EQ(box, Value::object("__torch__.Box", {{"side", make_tensor(fp32, {}, {3})}}));
  Value stranger = Value::object("__torch__.Ball", {});
  EXPECT_ERROR(module.call_on(stranger, "grow"), invalid_argument, "no class __torch__.Ball");
}

}  // namespace
}  // namespace stoker::test
