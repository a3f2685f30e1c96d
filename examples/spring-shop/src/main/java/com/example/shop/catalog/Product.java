package com.example.shop.catalog;

import java.io.Serializable;

public record Product(long id, String name, long priceCents) implements Serializable {}
