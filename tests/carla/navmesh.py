"""A navigation mesh with one rectangular sidewalk, in the binary format of Recast/Detour.

CARLA's client downloads such a mesh, and leads the walkers over it by itself.
"""

import struct

SIDEWALK_FLAG, SIDEWALK_AREA = 2, 1


def one_sidewalk(x_range, y_range):
    """The mesh as bytes. Detour's axes are CARLA's x, z and y."""
    (west, east), (near, far) = x_range, y_range
    lowest, highest = (west, -1, near), (east, 1, far)
    polygons, vertices, links, triangles = 1, 4, 4, 2
    tile = b"".join(
        [
            b"VAND" + struct.pack("<i16x", 7),  # the magic number and the version
            struct.pack("<6i8xi", polygons, vertices, links, polygons, 0, triangles, polygons),
            struct.pack("<10f", 1.8, 0.3, 0.3, *lowest, *highest, 1),  # a walker's size, the bounds
            struct.pack("<12f", west, 0, near, west, 0, far, east, 0, far, east, 0, near),
            struct.pack("<4x4H16xHBB", 0, 1, 2, 3, SIDEWALK_FLAG, vertices, SIDEWALK_AREA),
            bytes(12 * links),
            struct.pack("<8xBB2x", 0, triangles),  # the polygon's detail mesh
            bytes([0, 1, 2, 0b000101, 0, 2, 3, 0b010100]),  # triangles, and which edges are outer
        ]
    )
    header = b"TESM" + struct.pack("<2i5f2i", 1, 1, *lowest, east - west, far - near, 1, 2)
    return header + struct.pack("<Ii", 2, len(tile)) + tile
