//! `harness_op.h`, as it is made for one operation.

use super::buffer::{BufferConfig, Role};
use super::signature::{Scalar, Signature};

pub const HEADER_FILE: &str = "harness_op.h";
const TEMPLATE: &str = include_str!("../../../assets/harness_op.h.in");

impl Signature {
    /// `operation/defined/args.rs` fills the struct, and must keep to the same order.
    pub fn header(&self) -> String {
        let pointer = |(name, buffer): (&String, &BufferConfig)| {
            let access = if buffer.is_read() && !buffer.in_place { "const " } else { "" };
            format!("  {access}{} *{name};\n", buffer.element.c_type())
        };
        let pointers = |role| String::from_iter(self.with_role(role).map(pointer));
        let mut fields = String::from_iter([Role::Cold, Role::Input, Role::Output].map(pointers));
        fields.extend(self.axes.iter().map(|name| format!("  uint32_t {name};\n")));
        fields.extend(self.scalars.iter().map(|(name, scalar)| match scalar {
            Scalar::Integer(_) => format!("  int32_t {name};\n"),
            Scalar::Float(_) => format!("  float {name};\n"),
        }));
        // Last, so that the base's reference can judge a kernel that has other scratch.
        fields += &pointers(Role::Scratch);

        let (mut packers, mut fills) = (String::new(), String::new());
        for (name, buffer) in self.buffers.iter().filter(|(_, buffer)| buffer.is_read()) {
            let c_type = buffer.element.c_type();
            fills += &format!(
                "HK_EXPORT int hk_fill_{name}(const hk_args *a, {c_type} *values, uint64_t seed);\n"
            );
            if buffer.may_be_packed() {
                packers += &format!(
                    "HK_EXPORT size_t hk_packed_size_{name}(const hk_args *a);\n\
                     HK_EXPORT int hk_pack_{name}(const hk_args *a, void *out);\n"
                );
            }
        }
        (TEMPLATE.replace("@FIELDS@\n", &fields))
            .replace("@PACKERS@\n", &packers)
            .replace("@FILLS@\n", &fills)
    }
}
