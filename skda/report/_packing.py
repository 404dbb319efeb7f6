"""Arrays become compact JSON, which `page/data.js` unpacks."""

import zlib
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

#: Of a float's 53 bits. They keep six digits, and the zeros in place of the rest compress.
_KEPT_BITS = 21


def packed(values: np.ndarray, dtype: str) -> dict[str, str]:
    """The first bytes of all values, then the second, and so on, since like bytes compress best together."""
    content = np.ascontiguousarray(values, dtype=np.dtype(dtype).newbyteorder("<")).reshape(-1, 1)
    planes = content.view(np.uint8).T.tobytes()
    # Most bytes are runs of zeros. Looking for runs alone is quicker, and packs them more tightly.
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return {"dtype": dtype, "deflated": b64encode(compressor.compress(planes) + compressor.flush()).decode()}


def packed_column(values: Any) -> dict[str, Any]:
    """Numbers, or text as codes into its levels."""
    if values.dtype.kind in "biu":
        return {"numbers": packed(np.asarray(values), "int32")}
    if values.dtype.kind == "f":
        fraction, exponent = np.frexp(np.asarray(values))
        short = np.ldexp(np.round(np.ldexp(fraction, _KEPT_BITS)), exponent - _KEPT_BITS)
        return {"numbers": packed(short, "float64")}
    is_factor = isinstance(values.dtype, pd.CategoricalDtype)
    codes, levels = (values.cat.codes, values.cat.categories) if is_factor else pd.factorize(values)
    return {"levels": list(map(str, levels)), "codes": packed(codes, "int32")}


def packed_table(table: pd.DataFrame) -> dict[str, Any]:
    return {str(name): packed_column(column) for name, column in table.items()}
