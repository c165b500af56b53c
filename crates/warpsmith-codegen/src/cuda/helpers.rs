//! The small functions that the file defines for itself. Each is written only if something uses it.

use rustc_hash::FxHashMap;
use warpsmith_ir::{FuncId, Linkage, Symbols, Type};

use super::names::Namer;

/// Stands for the helper's own name in its definition, since a kernel may have taken the one that it wishes for.
pub const OWN_NAME: &str = "\u{1}";

pub struct Helper {
    pub name: &'static str,
    /// With `$` for [`OWN_NAME`].
    pub definition: &'static str,
}

pub const LOAD: Helper = Helper {
    name: "load",
    definition: "\
// Reads `((T*)p)[index]`, whatever type the memory was written with.
template <class T> __device__ __forceinline__ T $(const char* p, i64 index = 0)
{
    T value;
    memcpy(&value, __builtin_assume_aligned(p + (i64)(index * sizeof(T)), alignof(T)), sizeof(T));
    return value;
}
",
};

pub const LOAD_READ_ONLY: Helper = Helper {
    name: "load_read_only",
    definition: "\
// Reads `((T*)p)[index]` from global memory that nothing writes while the kernel runs.
template <class T> __device__ __forceinline__ T $(const char* p, i64 index = 0)
{
    return __ldg((const T*)(p + (i64)(index * sizeof(T))));
}
",
};

pub const STORE: Helper = Helper {
    name: "store",
    definition: "\
// Writes `*(T*)p` or `((T*)p)[index]`, whatever type the memory is read with.
template <class T> __device__ __forceinline__ void $(char* p, T value)
{
    memcpy(__builtin_assume_aligned(p, alignof(T)), &value, sizeof(T));
}

template <class T> __device__ __forceinline__ void $(char* p, i64 index, T value)
{
    $<T>(p + (i64)(index * sizeof(T)), value);
}
",
};

pub const BYTES: Helper = Helper {
    name: "Bytes",
    definition: "\
// An aggregate that is passed by value.
template <int Size, int Align> struct alignas(Align) $ {
    char data[Size];

    static __device__ __forceinline__ $ read(const char* p)
    {
        $ value;
        memcpy(value.data, __builtin_assume_aligned(p, Align), Size);
        return value;
    }

    __device__ __forceinline__ void write(char* p) const { memcpy(__builtin_assume_aligned(p, Align), data, Size); }

    template <class T, int Count = sizeof(T)> __device__ __forceinline__ T get(int offset) const
    {
        T value = {};
        memcpy(&value, data + offset, Count);
        return value;
    }

    template <class T, int Count = sizeof(T)> __device__ __forceinline__ void set(int offset, T value)
    {
        memcpy(data + offset, &value, Count);
    }
};
",
};

pub const END_THREAD: Helper = Helper {
    name: "end_thread",
    definition: "\
[[noreturn]] __device__ __forceinline__ void $()
{
    asm volatile(\"exit;\");
    __builtin_unreachable();
}
",
};

#[derive(Default)]
pub struct Helpers {
    /// By the wish and the definition.
    names: FxHashMap<(String, String), String>,
    fixed: FxHashMap<&'static str, String>,
    pub text: String,
}

impl Helpers {
    pub fn get(&mut self, helper: &Helper, namer: &mut Namer) -> String {
        if !self.fixed.contains_key(helper.name) {
            let name = self.define(helper.name, helper.definition.replace('$', OWN_NAME), namer);
            self.fixed.insert(helper.name, name);
        }
        self.fixed[helper.name].clone()
    }

    /// The name of the function with this definition, in which [`OWN_NAME`] stands for it.
    pub fn define(&mut self, wish: &str, definition: String, namer: &mut Namer) -> String {
        let entry = self.names.entry((wish.into(), definition)).or_insert_with_key(|(_, definition)| {
            let name = namer.global(wish, "helper");
            self.text.extend(["\n", &definition.replace(OWN_NAME, &name)]);
            name
        });
        entry.clone()
    }
}

/// A function that CUDA provides, and whose type its headers fix.
pub struct RuntimeFunction<'a> {
    pub name: &'a str,
    pub declaration: &'static str,
}

pub fn runtime_function<'a>(symbols: &'a Symbols, id: FuncId, namer: &Namer) -> Option<RuntimeFunction<'a>> {
    let (decl, signature) = (&symbols.functions[id], symbols.signature_of(id));
    let (name, declaration) = match (&*decl.name, signature.params.len()) {
        _ if decl.linkage == Linkage::Internal || decl.kernel.is_some() => return None,
        (name @ ("malloc" | "free"), 1) => (name, ""),
        ("vprintf", 2) => ("device_runtime::vprintf", VPRINTF),
        ("__assertfail", 5) => ("__assertfail", ASSERT_FAIL),
        (name, _) => {
            let is_on_floats = signature.param_types().chain(signature.result_types()).all(Type::is_float);
            (name.strip_prefix(LIBDEVICE_PREFIX).filter(|name| is_on_floats && namer.is_math_function(name))?, "")
        }
    };
    Some(RuntimeFunction { name, declaration })
}

pub const LIBDEVICE_PREFIX: &str = "__nv_";

const VPRINTF: &str = "\
// The host has a `vprintf` of another type.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 338
namespace device_runtime {
extern \"C\" __device__ int vprintf(const char*, void*);
}
#pragma nv_diagnostic pop
";

const ASSERT_FAIL: &str =
    "extern \"C\" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);\n";
